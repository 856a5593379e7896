"""What people see a plot called."""
