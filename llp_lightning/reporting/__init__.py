"""What a person reads to judge a model: its findings, ``report.html``, and the pages of shares."""
