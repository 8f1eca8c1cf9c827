"""Seeded random texts that cover the edge cases of the segmenter."""

import random
from functools import cache
from importlib import resources

EDGE_CASES = [
    *"，。！ \n\r\t\0\u2028+#&._%-.%0159abcsABTｑＱ１％",
    *"éßΣяЖ한ひカｶก٣𠮷㐀鿦龘齉後體臺乾㍿½ﷺ😀\u200b",
    *["3.14", "c++", "at&t", "e\u0301", "ｶﾞ", "\u1112\u1161\u11ab", "哈哈哈哈哈", "一一一"],
]


@cache
def load_dictionary_words():
    lines = resources.files("jieba").joinpath("dict.txt").read_text("utf-8").splitlines()
    entries = [line.split() for line in lines]
    return [word for word, _, _ in entries], [
        word for word, frequency, _ in entries if int(frequency) > 3000
    ]


def make_random_texts(seed, count, extra_words=(), max_fragments=30):
    rng = random.Random(seed)
    words, frequent_words = load_dictionary_words()
    generators = [
        lambda: rng.choice(frequent_words),
        lambda: rng.choice(words),
        lambda: rng.choice(words)[rng.randrange(2) : rng.randint(1, 4)],
        lambda: chr(rng.randrange(0x4E00, 0x9FD6)),
        lambda: rng.choice(EDGE_CASES),
        lambda: rng.choice(extra_words or frequent_words),
    ]
    texts = []
    for _ in range(count):
        weights = [rng.random() ** 2 for _ in generators]
        texts.append(
            "".join(
                generate()
                for generate in rng.choices(generators, weights, k=rng.randrange(max_fragments))
            )
        )
    return texts


def make_alphabetic_texts(seed, count, extra_words=()):
    """Return mostly ASCII texts, in which the other fragments range from rare to frequent."""
    rng = random.Random(seed)
    plain = [*"    ,.\n-_/", "the", "A", "at", "c", "x86", "2024", "7", "internationalization"]
    special = [*EDGE_CASES, "C#", "AT&T", "SIM卡", "江南Style", "4S店", "γ射线", "9.5%", ".5"]
    special += list(extra_words) * 3
    texts = []
    for _ in range(count):
        special_share = rng.random() ** 3
        texts.append(
            "".join(
                rng.choice(special if rng.random() < special_share else plain)
                for _ in range(rng.randrange(80))
            )
        )
    return texts
