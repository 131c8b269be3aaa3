"""calmon tells a team when its models' probabilities stop being true."""
