"""Count each class's share of some texts, by group or by period."""
