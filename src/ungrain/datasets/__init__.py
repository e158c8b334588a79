"""Make folders of pairs to train and score on: from clean photos, or from a camera's own shots."""
