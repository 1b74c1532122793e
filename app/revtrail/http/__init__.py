"""What `web` and `api` share: request context, bearer authentication and problem details."""
