"""Estimators that follow river's conventions, for its pipelines."""

from streamsax.river.sax import SAX
from streamsax.river.saxvsm import SAXVSMClassifier
from streamsax.river.surprise import SurpriseDetector

__all__ = ["SAX", "SAXVSMClassifier", "SurpriseDetector"]
