"""From RGB-D images to object tracks and the features of the cued one."""
