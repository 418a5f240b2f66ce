"""All that contacts another host, and only one that the user named: exports and reruns."""
