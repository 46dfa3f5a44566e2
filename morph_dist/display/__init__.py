"""What people look at: the progress view, TensorBoard and videos."""
