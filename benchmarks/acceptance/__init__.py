"""False pages and detection delays of the default alert rules, on simulated streams."""
