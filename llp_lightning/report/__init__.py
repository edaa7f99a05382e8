"""What a person reads to judge a model: ``report.html``, and an audit's figures."""
