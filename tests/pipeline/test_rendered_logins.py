from pipeline.members_site import Members, kept_in
from render.rig import need_chromium, shell

from longline.testweb import Reply
from longline.testweb.generated import article
from longline.testweb.messages import HTML_TYPE

SCRIPT = """
    const token = document.cookie.match(/csrf=(\\w+)/)[1];
    get("/api/logout").catch(() => {});
    get("/api/text", {method: "POST", headers: {"X-Token": token}}).then(say);
    say("Scripts see " + document.cookie.split("; ").map((pair) => pair.split("=")[0]));
"""


def test_a_pages_scripts_use_the_session_and_a_new_one_when_it_ends(crawl, own_crawler, site, tmp_path):
    need_chromium()
    members, text = Members(site, turns_away="401"), article("members", 80)

    def last_of_its_session(request, session):
        members.sessions[session] = 0
        return Reply(shell(SCRIPT), headers=[HTML_TYPE])

    def api(request):
        session = request.headers.get("cookie", "").partition("sid=")[2][:32]
        return Reply.text(text) if members.sessions.get(session) and request.headers["x-token"] else Reply(status=401)

    members.pages["/app"] = last_of_its_session
    site.route("/api/text", api)
    crawler = own_crawler(render="auto", render_processes=1, parse_processes=1, sitemaps=False)
    members.log_in(crawler)
    [document] = crawl(site.url("/app"), using=crawler).documents()
    assert text[:60] in document.text
    assert "Scripts see csrf</p>" in document.html
    assert (len(members.posts), "/api/logout" in site.targets()) == (2, False)
    crawler.close()
    assert not any(session in kept_in(tmp_path / "data") for session in members.issued)
