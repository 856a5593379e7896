"""Pictures, animations, models and pages as files."""
