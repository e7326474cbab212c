import pytest
from text.pages import page, paragraphs, prose, read

from longline.content.text.content import EXTRACTORS

SUGGESTIONS = "".join(f'<li><a href="/{n}">A story that many readers liked, number {n}</a></li>' for n in range(40))
GUESS = "The page you requested was not found, and we have a fine guess why."
BY_HAND = (
    "The requested URL was not found on the server. If you entered the URL manually please check your spelling and "
    "try again."
)
RENAMED = (
    "The resource you are looking for might have been removed, had its name changed, or is temporarily unavailable."
)
WAYS_BACK = (
    "If you typed the URL directly, please make sure the spelling is correct. If you clicked on a link to get here, "
    "the link is outdated. What can you do? Have no fear, help is near! Go back to the previous page. "
    "Use the search bar at the top of the page to search for your products."
)


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("404 Not Found", "<h1>Not Found</h1><p>The requested URL /x was not found on this server.</p>"),
        ("Page not found – Gazette", "<h1>Oops! That page can’t be found.</h1><p>Maybe try a search?</p>"),
        ("Gazette", "<h1>Sorry, we couldn't find that page</h1>"),
        ("Gazette", "<h2>Page Not Found</h2><p>Go back home.</p>"),
        ("Gazette", "<p>The page you are looking for does not exist. Go back home.</p>"),
        ("Gazette", "<h1>404</h1><p>Nothing here.</p>"),
        ("Error 404 (Not Found)!", "<p>That is an error.</p>"),
        ("Gazette: Page not found", "<p>Try the search.</p>"),
        ("Page not found | Gazette", f"<main><p>Try one of these.</p><ul>{SUGGESTIONS}</ul></main>"),
        ("Page not found | Gazette", f"<div class=cookie-notice><p>{prose(1, 400)}</p></div><h1>Oops</h1>"),
        ("Page not found | Gazette", f"<h1>Oops</h1><p>Go home.</p><aside>{paragraphs([prose(1, 90)] * 3)}</aside>"),
        ("Page not found | Gazette", "<p>This means that the link is old or was mistyped.</p>"),
        ("Shop", f"<h1>Whoops, our bad...</h1><p>{GUESS}</p>"),
        ("Shop", f"<h1>Whoops, our bad…</h1><dl><dt>{GUESS}<dd>{WAYS_BACK}</dl>"),
        ("Blog", "<h1>Error 404</h1><p>Sorry, we could not find that.</p>"),
        ("File not found", "<p>Check the address, or go back.</p>"),
        ("404 Not Found", "<h1>404 Not Found</h1><hr><center>openresty/1.25</center>"),
        ("404 Not Found", "<h1>Not Found</h1><p>The requested URL /api/keys?id=x was not found on this server.</p>"),
        ("404 Not Found", f"<h1>Not Found</h1><p>{BY_HAND}</p>"),
        ("404 Not Found", f"<h1>Not Found</h1><p>{RENAMED}</p><address>Apache Server at a.test Port 80</address>"),
        ("404 Not Found", "<h1>Not Found</h1><p>Sorry! Please go back to the homepage, or contact us for help.</p>"),
        ("Page not found", "<p>Go back home.</p><p>Request ID: 7f3a9c</p>"),
        ("", "<p>404 Not Found</p>"),
        ("Page not found", "<p>The dog ate it.</p>"),
        ("Seite nicht gefunden - Zeitung", "<p>Zur Startseite</p>"),
        ("Journal", "<h1>Page introuvable</h1>"),
        ("Страница не найдена", ""),
        ("页面不存在_新闻网", "<p>返回首页</p>"),
        ("ไม่พบหน้านี้", ""),
    ],
)
def test_an_error_page_is_recognised(title, body):
    assert read(page(body, title)).not_found


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("How to fix 404 Not Found", "<h1>How to fix 404 Not Found</h1><p>Check the address.</p>"),
        ("404 Not Found - HTTP | Reference", "<h1>404 Not Found</h1><p>This status code is for a missing page.</p>"),
        ("404 Not Found", f"<h1>404 Not Found</h1>{paragraphs(prose(n) for n in range(6))}"),
        ("Not Found", "<h1>Not Found</h1><p>Raised when a key is missing.</p>"),
        ("Page not found | Manual", "<h1>Page not found</h1><p>Set your own:</p><pre>error_page 404 /a.html;</pre>"),
        ("HTTP 404", "<h1>HTTP 404</h1><p>The server answers with 404 when it has nothing at an address.</p>"),
        ("Help: my blog shows an error since the update", "<p>Page not found. That is all it says.</p>"),
        ("404 Not Found - Forum", "<h1>404 Not Found</h1><p>Since the update I get this on every page.</p>"),
        ("Peugeot 404", "<h1>Peugeot 404</h1><p>A family car.</p>"),
        ("Room 404 | Hotel", "<p>Two beds.</p>"),
        ("Comics - 404", "<img src=a>"),
        ("Missing hiker still not found", "<p>The search goes on.</p>"),
        ("Gazette", f"<div hidden><h1>Page not found</h1></div><h2>Opening hours</h2><p>{prose(1)}</p>"),
        ("Status codes", "<ul><li>200 OK<li>404 Not Found<li>410 Gone</ul>"),
        ("Gazette", "<p>Closed today.</p>"),
        ("#404 - Bug tracker", "<h1>#404</h1><p>Crash when saving a file with a long name. Status: open.</p>"),
        ("#404 - Bug tracker", "<h1>#404</h1><p>The home page is slow.</p>"),
        ("404 | Hotel rooms", "<h1>404</h1><p>Double room, sea view, fourth floor. 120 euros a night.</p>"),
        ("404 | Hotel", "<h1>404</h1><p>Doppelzimmer.</p>"),
        ("File not found - Help", "<h1>File not found</h1><p>Open Settings and press Relocate. Then restart.</p>"),
        ("Page not found - Help", "<h1>Page not found</h1><p>To fix it, publish the draft.</p>"),
        ("Page not found - Help", f"<h1>Page not found</h1><ol><li>{prose(1, 12)}<li>{prose(2, 12)}</ol>"),
        ("Kettle | Shop", "<h1>Kettle</h1><p>This product is no longer available. Holds 1.7 litres, 2200 W.</p>"),
        ("Kettle | Shop", "<h1>Kettle</h1><p>This page is no longer available. Holds 1.7 litres, 2200 W.</p>"),
        ("Not Found | Lyrics", f"<h1>Not Found</h1><p>{prose(1, 100)}</p>"),
    ],
)
def test_a_real_page_is_not(title, body):
    assert not read(page(body, title)).not_found


@pytest.mark.parametrize("name", ["404 Not Found", "Not Found", "404", "Error 404: Resource not found"])
@pytest.mark.parametrize(
    "text",
    [
        "The resource does not exist, or your key may not see it. Check the id and the key.",
        "No object with that id was found. Ids are case sensitive, and test keys cannot see live objects.",
        "The invoice does not exist, or belongs to another account. Archived customers are not found either.",
        "The bucket was not found in this region. List your buckets first.",
        "Der Datensatz wurde nicht gefunden, oder die ID ist falsch. Prüfen Sie den Schlüssel.",
        "Aucune facture ne porte ce numéro. Vérifiez votre clé.",
    ],
)
def test_an_entry_of_a_reference_is_not(name, text):
    assert not read(page(f"<main><h1>{name}</h1><p>{text}</p></main>", f"{name} | Acme docs")).not_found


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_the_extractor_makes_no_difference(extractor):
    assert read(page("<h1>Page not found</h1>", "Gazette"), extractor=extractor).not_found
