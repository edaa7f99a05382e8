"""What every other folder uses: errors, messages, hardware, randomness and safe writing."""
