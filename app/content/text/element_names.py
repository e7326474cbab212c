"""What the words in a class or id suggest, as bits. No word names a site.

A name is weak evidence: the id of a manual's section on LIKE reads just as that of a "like" button.
"""

import numpy as np

from longline.content.text.box_tree import Numbers
from longline.content.text.words import Words, split_words

_NAMES = {
    "content": "content article entry story main body",
    "menu": "nav menu pager toolbar skip login toc navbar navigation mainnav mainmenu subnav submenu topnav topmenu "
    "docnav breadcrumb pagination",
    "header": "header masthead banner topbar",
    "footer": "footer copyright disclaimer legal",
    "sidebar": "sidebar widget rail aside",
    "comments": "comment kommentar komentar comentario disqus",
    "advert": "ad ads adv dfp advert adsense adsbygoogle werbung anzeige sponsor outbrain taboola",
    "notice": "cookie consent gdpr cmp modal popup drawer",
    "appeal": "newsletter subscribe signup cta promo follow contact sharing social share shares sharedaddy",
    "related": "related recommended trending readmore upsell latest more next prev popular recent similar",
    "byline": "byline timestamp dateline metadata author bio date time meta tag tags categories like likes print",
    "caption": "caption gallery slideshow carousel credit slider",
    "post": "post message reply answer topic thread postbit postbody",
    "user": "signature profile avatar user username reaction quote vote votes",
    "product": "product price card listing result",
    "description": "description accordion faq prose rte richtext summary intro hero spec specs feature",
    "controls": "filter facet facets sort search cart btn button actions tools dropdown form",
    "reviews": "review testimonial rating",
}
NAMES = tuple(_NAMES)
_LISTED = split_words(list(_NAMES.values()))
_STEMS, _FIRSTS = np.unique(_LISTED.stems, return_index=True)
_BITS = 1 << _LISTED.owners[_FIRSTS]


def named(*names: str) -> int:
    return sum(1 << NAMES.index(name) for name in names)


def names_in(words: Words, count: int) -> Numbers:
    """The bits for each of `count` elements."""
    owners, places = words.look_up(_STEMS)
    names = np.zeros(count, int)
    np.bitwise_or.at(names, owners, _BITS[places])
    return names
