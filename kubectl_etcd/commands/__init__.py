"""A folder for each command: its plan and its guards, which are pure, and its steps."""
