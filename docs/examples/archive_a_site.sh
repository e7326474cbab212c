#!/bin/sh
# Archives the pages under a URL as a pywb collection. Each run adds a snapshot.
#
#     sh archive_a_site.sh https://example.com/docs/ archive [OPTIONS OF CRAWL]
set -eu
url=$1 folder=$2
shift 2
collection=$folder/collections/site
snapshot=$(date -u +%Y%m%d%H%M%S)
mkdir -p "$collection/archive" "$collection/indexes"

longline crawl "$url" --archive --scope prefix --max-age 0 -o "$collection/archive/$snapshot.warc.gz" "$@"
mv "$collection/archive/$snapshot.cdxj" "$collection/indexes/"

echo "To replay it: pip install pywb; wayback --bind 127.0.0.1 --directory $folder"
echo "Then open http://127.0.0.1:8080/site/$url"
