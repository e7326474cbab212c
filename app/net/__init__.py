"""HTTP, DNS, the address guard, robots.txt, cookies and the browser. It knows nothing of the database."""
