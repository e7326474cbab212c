"""Manuals, forums, listings and short pages: where unsure, the text stays."""

import pytest
from text.pages import page, paragraphs, prose, read

TITLES = [f"Why the harbour closed for {n} days" for n in range(2, 22)]
POSTS = [prose("question", 150), "Did you try a restart?", prose("answer", 30), "Thanks, that worked!"]


def assert_kept(body, wanted, title="A page | Site"):
    text = read(page(body, title)).text
    assert [piece for piece in wanted if piece not in text] == []
    assert "Menu item" not in text
    assert "Small print" not in text


def each(pattern, values):
    return "".join(pattern.format(value, n=n) for n, value in enumerate(values))


@pytest.mark.parametrize("wrapper", ["<main>{}</main>", '<div role="main">{}</div>', '<div id="doc">{}</div>'])
def test_a_manual_keeps_every_section_note_and_example(wrapper):
    long = [prose(n, 80) for n in range(12)]
    manual = (
        f'<section id="cookie-objects"><h1>Cookies</h1>{paragraphs(long)}'
        '<aside class="sidebar"><p>Hello World!</p><pre>import jar\n\njar.open()</pre></aside>'
        '<aside class="admonition note"><p>Jars are shared.</p></aside>'
        '<dl><dt id="jar.share">jar.share(other)</dt><dd><p>Lend it.</p></dd></dl>'
        '<table><tr><td><p><a href="#open">jar.open()</a></p></td><td><p>Open a jar.</p></td></tr></table></section>'
        '<section id="comments"><h2>Comments</h2><p>A comment starts with a hash.</p><pre># so</pre></section>'
    )
    wanted = ["import jar\n\njar.open()", "Jars are shared.", "jar.share(other)", "Lend it.", "starts with a", "# so"]
    assert_kept(wrapper.format(manual), [*long, *wanted, "jar.open()\tOpen a jar."])


def test_a_manual_keeps_its_lists_of_links():
    links = each('<li><p><a href="/{n}">{}</a></p></li>', TITLES[:3])
    body = f"<main><h1>Guide</h1>{paragraphs(prose(n) for n in range(9))}<pre>run()</pre><h2>See also</h2><ul>{links}"
    assert_kept(body + "</ul></main>", ["See also", *TITLES[:3]])


def test_an_index_keeps_entries_that_are_only_links():
    entries = each('<li><a href="/{n}">{}</a></li>', TITLES)
    columns = f"<td><ul>{entries}</ul></td><td><ul><li>{prose(1)}</li><li>{prose(2)}</li></ul></td>"
    assert_kept(f"<main><h1>Index</h1><table><tr>{columns}</tr></table></main>", TITLES)


@pytest.mark.parametrize(
    "post",
    [
        '<div class="post bg{n}"><div><p class="author">by u{n}</p><div class="content">{}</div></div></div>',
        '<article class="message"><div class="message-body">{}</div><a href="/r">Reply</a></article>',
        '<div class="comment" id="comment-{n}"><p>{}</p></div>',
        '<table class="tborder"><tr><td><a href="/u">u{n}</a></td><td><div id="text_{n}">{}</div></td></tr></table>',
        '<li class="reply odd{n}"><div><p>{}</p></div></li>',
    ],
)
@pytest.mark.parametrize("count", [2, 4])
def test_a_thread_keeps_its_short_replies(post, count):
    assert_kept(f'<div id="page"><h1>No sound</h1><div>{each(post, POSTS[:count])}</div></div>', POSTS[:count])


def test_a_question_keeps_its_answers():
    answers = [prose(n, 35) for n in range(2)]
    body = (
        f'<div id="mainbar"><h1>No sound</h1><div class="question"><div class="post-text"><p>{POSTS[0]}</p></div></div>'
        f"""<div id="answers">{each('<div class="answer"><div class="post-text"><p>{}</p></div></div>', answers)}"""
    )
    assert_kept(body + "</div></div>", [POSTS[0], *answers])


def test_a_short_post_keeps_the_discussion_under_it():
    replies = [prose(n, 45) for n in range(12)]
    thread = each('<div class="comment"><p>{}</p></div>', replies)
    body = (
        f'<h1>Ask: which kettle?</h1><div class="text"><p>{prose("q", 45)}</p></div><div id="comments">{thread}</div>'
    )
    assert_kept(body, [prose("q", 45), *replies])


def test_a_page_that_is_all_in_noscript_is_read():
    thread = each('<div class="post"><p>{}</p></div>', POSTS)
    assert_kept(f'<div id="app">Loading</div><noscript>{thread}</noscript>', POSTS)


@pytest.mark.parametrize("wrapper", ["<main>{}</main>", "<div>{}</div>"])
@pytest.mark.parametrize("name", ["items", "search-results", "latest-news", "gallery"])
@pytest.mark.parametrize(
    "item",
    [
        '<p><a href="/{n}">{}</a></p>',
        '<article><h2><a href="/{n}">{}</a></h2><p>A line or two that say what the story is about.</p></article>',
        '<div class="card"><a href="/{n}"><h3>{}</h3></a><span class="price">£{n}.99</span></div>',
    ],
)
def test_a_listing_keeps_its_entries(wrapper, name, item):
    body = f'<h1>Archive</h1><p>Showing 20 results.</p><div class="{name}">{each(item, TITLES)}</div>'
    assert_kept(wrapper.format(body), TITLES)


def test_a_listing_with_an_introduction_keeps_its_entries():
    entries = each('<li><a href="/{n}">{}</a></li>', TITLES)
    assert_kept(f'<div><h1>Archive</h1><div class="intro"><p>{prose(1, 50)}</p></div><ul>{entries}</ul></div>', TITLES)


def test_a_table_of_figures_is_kept_by_rows():
    rows = "".join(f"<tr><td>Team {n}</td><td>{n * 3}</td></tr>" for n in range(20))
    assert_kept(f"<h1>League</h1><table>{rows}</table>", ["Team 1\t3\nTeam 2\t6", "Team 19\t57"])


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("Closed today.", "Closed today."),
        ("<h1>Hello</h1>", "Hello"),
        ("<h1>Contact</h1><address>1 Quay Street<br>Port Town</address>", "1 Quay Street\nPort Town"),
        ('<h1>Contact</h1><p>Write to us.</p><div class="contact"><p>1 Quay Street</p></div>', "1 Quay Street"),
        ('<h1>Sunset</h1><figure><img src="a"><figcaption>The bay at dusk</figcaption></figure>', "The bay at dusk"),
        ("<form><p>All of this page is in one form.</p></form>", "All of this page is in one form."),
    ],
)
def test_a_short_page_keeps_what_it_has(body, wanted):
    assert_kept(body, [wanted])


def test_a_cookie_policy_is_not_taken_for_a_consent_notice():
    policy = [prose(n) for n in range(5)]
    body = f'<div class="cookie-policy"><h1>Cookie policy</h1>{paragraphs(policy)}</div>'
    assert_kept(body, policy, "Cookie policy | Site")
