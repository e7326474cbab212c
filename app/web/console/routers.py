"""The console's routes."""

from longline.web.console import batches, document, hosts, lists, new_crawl, sign_in, site_rules, watching

CONSOLE_ROUTERS = (
    sign_in.door,
    *(module.router for module in (sign_in, watching, new_crawl, batches, lists, document, site_rules, hosts)),
)
