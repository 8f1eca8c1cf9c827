"""Features shared by the scikit-learn baselines: jieba tokens and sublinear TF-IDF."""

from functools import cache

from sklearn.feature_extraction.text import TfidfVectorizer


@cache
def tokenize(text: str) -> list[str]:
    """Return jieba's words without punctuation. Cached, as tasks from one corpus share texts."""
    import jieba

    return [word for word in jieba.cut(text.lower()) if word.isalnum()]


def make_tfidf_vectorizer() -> TfidfVectorizer:
    return TfidfVectorizer(analyzer=tokenize, min_df=2, sublinear_tf=True)
