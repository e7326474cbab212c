import pytest

from longline import UsageError
from longline.pipeline.policies.topic import read_topic


@pytest.mark.parametrize(
    ("topic", "anchor", "named"),
    [
        ("tea", "Green TEAS", True),
        ("tea", "Our team", False),
        ("brewing", "How to brew", True),
        ("café", "cafes in Rome", True),
        ("the history of tea", "Top of the page", False),
        ("火山", "日本的火山很多", True),
        ("вулканы", "о вулканах", True),
        ("C++", "Modern C++ style", True),
        ("C++", "Vitamin C", False),
    ],
)
def test_words_are_found_in_their_usual_forms(topic, anchor, named):
    assert (read_topic(topic).score_link("http://tea.test/", anchor, 0, 0) >= 0.5) == named


def test_the_url_and_the_linking_page_count_too():
    topic = read_topic("tea")
    scores = [
        topic.score_link(f"http://a.test/{path}", None, page, 0)
        for path, page in (("x", 0), ("x", 1), ("green_tea", 0))
    ]
    assert scores[0] == 0 < scores[1] < scores[2]


def test_a_topic_needs_a_word():
    with pytest.raises(UsageError, match="no words"):
        read_topic(" ,- ")
