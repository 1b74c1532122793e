"""The evidence that a commit gains from its pull request: who merged it, its reviews' source, and its checks."""
