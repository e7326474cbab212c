"""The API's routes, in the order of its schema."""

from longline.web.v1 import batches, documents, hosts, questions

API_ROUTERS = (batches.router, documents.router, questions.router, hosts.router)
