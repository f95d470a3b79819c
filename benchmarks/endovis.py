"""The EndoVis 2015 videos with their true outlines, for the benchmarks of motion."""

import av
import cv2
import numpy as np


def read_frames(path, pixels="rgb24"):
    with av.open(path) as file:
        for frame in file.decode(video=0):
            yield frame.to_ndarray(format=pixels)


def read_outlines(folder):
    """For each frame, the hull of each instrument's head. Opening removes specks on the shaft."""

    def hull(mask):
        head = cv2.morphologyEx(cv2.inRange(mask, 40, 110), cv2.MORPH_OPEN, np.ones((3, 3)))
        return cv2.convexHull(cv2.findNonZero(head)).reshape(-1, 2) + 0.5

    masks = sorted(folder.glob("*Segmentation.avi"))
    return list(zip(*(map(hull, read_frames(each, "gray")) for each in masks), strict=False))
