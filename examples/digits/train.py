"""A small neural network on scikit-learn's digits, in plain numpy."""

import numpy as np
from scipy.special import softmax
from sklearn.datasets import load_digits

SIDE, CLASSES, BATCH = 8, 10, 32
TRAINING_IMAGES = 1_000  # the other 797 are the test set, for every seed


def train(seed, lr=0.05, epochs=40, width=128, augment=True, dropout=0.2, momentum=0.9, relu=True):
    """The accuracy and the loss on each test image."""
    images, labels = load_digits(return_X_y=True)
    images = images / images.max()
    # A stream for each purpose, so that turning one thing off leaves the other draws as they were.
    start, order, shifts, masks = np.random.default_rng(seed).spawn(4)
    shapes = (SIDE**2, width), (width, CLASSES)
    first, second = (start.normal(0, np.sqrt(2 / shape[0]), shape) for shape in shapes)
    weights = [first, np.zeros(width), second, np.zeros(CLASSES)]
    velocities = [np.zeros_like(own) for own in weights]

    def forward(x, kept=1.0):
        hidden = x @ weights[0] + weights[1]
        gate = np.where(hidden > 0, kept, 0.0) if relu else kept
        return hidden * gate, gate, softmax(hidden * gate @ weights[2] + weights[3], axis=1)

    for epoch in range(epochs):
        rate = lr * (1 - epoch / epochs)
        for rows in np.array_split(order.permutation(TRAINING_IMAGES), TRAINING_IMAGES // BATCH):
            x = shifted(images[rows], shifts) if augment else images[rows]
            kept = (masks.random((len(rows), width)) >= dropout) / (1 - dropout)
            hidden, gate, probabilities = forward(x, kept)
            error = (probabilities - np.eye(CLASSES)[labels[rows]]) / len(rows)
            back = error @ weights[2].T * gate
            gradients = x.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)
            for own, velocity, gradient in zip(weights, velocities, gradients, strict=True):
                velocity *= momentum
                velocity -= rate * gradient
                own += velocity

    truth, probabilities = labels[TRAINING_IMAGES:], forward(images[TRAINING_IMAGES:])[2]
    return {
        "accuracy": probabilities.argmax(axis=1) == truth,
        "loss": -np.log(probabilities[np.arange(len(truth)), truth]),
    }


def shifted(batch, random):
    """Half of the images, moved by up to a pixel each way."""
    down, right = random.integers(0, 3, size=2)
    padded = np.pad(batch.reshape(-1, SIDE, SIDE), ((0, 0), (1, 1), (1, 1)))
    moved = padded[:, down : down + SIDE, right : right + SIDE].reshape(batch.shape)
    return np.where(random.random((len(batch), 1)) < 0.5, moved, batch)
