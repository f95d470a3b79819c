"""What a trainee is told: scores, advice, an example beside their attempt, and a learning curve."""
