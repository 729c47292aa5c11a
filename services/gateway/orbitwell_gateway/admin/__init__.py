"""The routes for whoever runs the instance."""
