"""The session logs of coding agents. Each turn of the user is a run."""
