"""The JavaScript that we run in a page. All but the first runs in an isolated world, which the page cannot touch."""

# The browser's flags already keep these off the network. With the APIs removed, a page falls back to plain requests.
WITHOUT_PEERS = """
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) delete self[name];
delete Navigator.prototype.serviceWorker;
"""

# A hash of the page's text and links, which an animation does not change; the text's length; the ready state.
PAGE_STATE = """(() => {
  let hash = 0, shown = 0;
  const add = (text) => { for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) | 0; };
  const read = (root) => {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
    for (let node; (node = walker.nextNode()); ) {
      if (node.nodeType === Node.TEXT_NODE) {
        if (/^(script|style|noscript)$/.test(node.parentNode.localName)) continue;
        add(node.data);
        shown += node.data.trim().length;
      } else if (node.shadowRoot) read(node.shadowRoot);
      else if (node.localName === "a") add(node.getAttribute("href") ?? "");
    }
  };
  read(document);
  return [hash, shown, document.readyState];
})()"""

# The tree as a reader sees it, with open shadow roots in place of their hosts' children. It is built in a document
# without a window, where no script runs. If a script has changed the URL, a base element keeps relative links right.
SERIALISE = """((url, longest) => {
  const inert = document.implementation.createHTMLDocument("");
  const copyInto = (parent, node) => {
    if (node.localName === "slot" && node.getRootNode() instanceof ShadowRoot) {
      for (const child of node.assignedNodes({flatten: true})) copyInto(parent, child);
    } else if (node.localName === "noscript") {
      parent.appendChild(inert.importNode(node, false));
    } else {
      const copy = parent.appendChild(inert.importNode(node, node.localName === "template"));
      for (const child of (node.shadowRoot ?? node).childNodes) copyInto(copy, child);
    }
  };
  inert.documentElement.remove();
  if (document.documentElement) copyInto(inert, document.documentElement);
  for (const meta of inert.querySelectorAll("meta[charset]")) meta.setAttribute("charset", "utf-8");
  if (location.href.split("#")[0] !== url.split("#")[0] && inert.head && !inert.querySelector("base[href]")) {
    inert.head.prepend(Object.assign(inert.createElement("base"), {href: document.baseURI}));
  }
  const html = (document.doctype ? "<!DOCTYPE html>" : "") + (inert.documentElement?.outerHTML ?? "");
  return html.slice(0, longest).toWellFormed();
})"""
