"""Text: its encodings, its terms and its moments."""
