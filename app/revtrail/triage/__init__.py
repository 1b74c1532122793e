"""What each unmerged change needs: its size, its conflicts, other work on the same lines, and its next step."""
