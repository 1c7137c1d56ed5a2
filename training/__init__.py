"""Train the prior that ships in the package."""
