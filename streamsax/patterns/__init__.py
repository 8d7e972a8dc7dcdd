"""What can be done with symbols: words, matches, anomalies, motifs and classification."""
