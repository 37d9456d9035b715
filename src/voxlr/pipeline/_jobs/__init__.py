"""What a system does with its models and recordings, one job in each file."""
