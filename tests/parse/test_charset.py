import pytest

from longline.content.html.charset import decode_html

LATE = b'<script charset="utf-8" src="t.js"></script><style>' + b"p{}" * 1700 + b"</style>"
PRIVET = b"\xcf\xf0\xe8\xe2\xe5\xf2"
RUSSIAN = "Москва — столица России, крупнейший по численности населения город страны.".replace("—", "-")


@pytest.mark.parametrize(
    ("label", "body", "ending", "charset"),
    [
        ("windows-1251", "\ufeff<p>Москва".encode(), "<p>Москва", "utf-8"),
        ("utf-8", "\ufeff<p>Москва".encode("utf-16be"), "<p>Москва", "utf-16be"),
        (None, "<p>Москва".encode("utf-16le"), "<p>Москва", "utf-16le"),
        (None, "\r\n<p>Москва".encode("utf-16be"), "<p>Москва", "utf-16be"),
        ("utf-16", "Москва".encode("utf-16le"), "Москва", "utf-16le"),
        ('"CP1251"', b"<meta charset=utf-8>" + PRIVET, "Привет", "windows-1251"),
        (None, LATE + b'<meta charset="windows-1251">' + PRIVET, "Привет", "windows-1251"),
        (None, LATE + b"<META HTTP-EQUIV=content-type CONTENT='text/html;CHARSET=cp1251'>\xcf", "П", "windows-1251"),
        (None, b"<!-- <meta charset=koi8-r> --><meta charset=bogus><meta charset=cp1251>\xcf", "П", "windows-1251"),
        (None, b"<script>'<meta charset=koi8-r>'</script>\xc3\xa9", "é", "utf-8"),
        (None, b"<meta name=x content='charset=koi8-r'>\xc3\xa9", "é", "utf-8"),
        (None, b"<meta charset=utf-16>\xc3\xa9", "é", "utf-8"),
        (None, b'<?xml version="1.0" encoding="iso-8859-2"?>\xb1', "ą", "iso-8859-2"),
        ("gb2312", b"<p>\xe9\x46", "镕", "gbk"),
        ("gbk", b"<p>\x94\x39\xfc\x36", "😀", "gbk"),
        (None, b'<meta charset="x-sjis">\x87\x40', "①", "shift_jis"),
        ("windows-874", b"\xe4\xb7\xc2", "ไทย", "windows-874"),
        ("tis-620", b"\xe4\xb7\xc2\x85", "ไทย…", "windows-874"),
        ("ks_c_5601-1987", b"\x8c\x63", "똠", "euc-kr"),
        ("windows-1258", b"Vi\xea\xf2t", "Viê\u0323t", "windows-1258"),
        ("iso-8859-1", b"\x93a\x94", "“a”", "windows-1252"),
        ("ISO-88509-1", '<meta charset="utf-8">é'.encode(), "é", "utf-8"),
        ("rot13", "é".encode(), "é", "utf-8"),
        ("utf-8", b"a\0b\xed\xa0\x80", "ab\ufffd\ufffd\ufffd", "utf-8"),
        (None, "Привет".encode() + b"\xa9!", "Привет\ufffd!", "utf-8"),
        (None, "éж".encode()[:-1], "é\ufffd", "utf-8"),
        (None, b"<p>caf\xe9", "café", "windows-1252"),
        (None, b"", "", "windows-1252"),
    ],
)
def test_the_mark_beats_the_header_beats_the_page_beats_the_guess(label, body, ending, charset):
    text, found = decode_html(body, f"text/html; charset={label}" if label else "text/html")
    assert (text[-len(ending) :], found) == (ending, charset)
    assert "\ufeff" not in text


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp874", "กรุงเทพมหานครเป็นเมืองหลวงและนครที่มีประชากรมากที่สุดของประเทศไทย"),
        ("gbk", "北京是中华人民共和国的首都，也是全国的政治和文化中心。"),
        ("big5", "臺北是一座位於臺灣北部的城市，也是政治與文化的中心。"),
        ("cp932", "東京は日本の首都であり、世界でも有数の大都市です。"),
        ("euc_jp", "東京は日本の首都であり、世界でも有数の大都市です。"),
        ("iso2022_jp", "東京は日本の首都であり、世界でも有数の大都市です。"),
        ("cp949", "서울은 대한민국의 수도이며 가장 많은 사람이 사는 도시입니다."),
        ("cp1251", RUSSIAN),
        ("koi8_r", RUSSIAN),
        ("cp1258", "Hà Nô\u0323i là thu\u0309 đô cu\u0309a nươ\u0301c Viê\u0323t Nam, đươ\u0323c xây tư\u0300 lâu."),
    ],
)
@pytest.mark.parametrize(("padding", "copies"), [(0, 1), (100_000, 2000)])
def test_an_undeclared_page_comes_out_whole(codec, text, padding, copies):
    page = f"<style>{' ' * padding}</style>" + f"<p>{text}</p>" * copies
    assert decode_html(page.encode(codec), None)[0] == page


def test_the_domain_settles_a_doubtful_guess():
    body = "<p>東京".encode("euc_jp")
    assert decode_html(body, None, "http://example.jp:81/")[1] == "euc-jp"
    assert decode_html(body, None, "http://example.cn/")[1] == "gbk"
