"""Every computable result of Nogami (1975), beside what simulation gives."""

from collections.abc import Callable

from unjitter.compound.reproduction import chapter_1, chapter_2, chapter_3
from unjitter.compound.reproduction.experiments import Lab
from unjitter.compound.reproduction.findings import Finding

# Each result, by the name of its files.
RESULTS: dict[str, Callable[[Lab], Finding]] = {
    "I-theorem-1": chapter_1.theorem_1,
    "I-lemma-8": chapter_1.lemma_8,
    "I-lemma-9": chapter_1.lemma_9,
    "I-theorem-2": chapter_1.theorem_2,
    "II-theorem-1": chapter_2.theorem_1,
    "II-theorem-2": chapter_2.theorem_2,
    "II-lemma-10": chapter_2.lemma_10,
    "II-theorem-3": chapter_2.theorem_3,
    "II-theorems-4-5": chapter_2.theorems_4_and_5,
    "II-theorem-6": chapter_2.theorem_6,
    "III-theorems-1-2": chapter_3.theorems_1_and_2,
}
