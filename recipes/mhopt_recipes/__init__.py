"""The built-in recipes, and the tables that they run on."""
