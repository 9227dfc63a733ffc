from tests.kernels.cuda.cases_bytes import RESIZES, resize_case

VARIANTS = {"resize_mma": [{"1", "2", "3", "4"}, {"1"}]}

CASES = [
    # Tiles of 16 and of 8 pixels, which end inside a run of 32 elements.
    resize_case((1, 20, 640, 3), (9, 40), "cubic"),
    resize_case((1, 12, 701, 3), (5, 21), "cubic", offset=5),
    # Rows that lie on words, and end inside an octet of pixels.
    resize_case((2, 40, 70, 4), (17, 32), "lanczos3"),
    # Rows of whole sectors, stored at once: from narrow tiles, and from several strips.
    resize_case((1, 14, 600, 3), (11, 32), "cubic"),
    resize_case((2, 150, 130, 1), (61, 64), "cubic", offset=2),
    *RESIZES,
]
