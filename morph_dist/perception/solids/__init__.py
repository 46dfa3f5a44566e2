"""Recognition with depth: things are predicted by moving their anchors in SE(3)."""
