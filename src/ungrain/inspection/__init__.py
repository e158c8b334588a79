"""How noisy a photo is: in figures (`measure`), as a chart (`chart`), and on a screen (`pictures`)."""
