"""What trainees upload, what is released to them, and their feedback."""
