select: {strengths: [2.0, 0.4], folds: 3, basis: total}
trainer: {precision: 32-true}
