"""Zero-sum contests between two large teams."""
