import random


def train(seed, boost, size):
    return 0.5 + 0.1 * boost + 0.01 * size + random.Random(seed + 10 * boost).gauss(0, 0.01)
