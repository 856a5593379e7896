"""The made-up machine of --demo."""
