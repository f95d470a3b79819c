"""What is measured of a study's recordings: tracks, features and proposed clips."""
