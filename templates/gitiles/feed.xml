<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ page_url }}</id>
  <title>{{ title }}</title>
  <updated>{{ updated.isoformat() }}</updated>
  <link rel="alternate" type="text/html" href="{{ page_url }}"/>
  <link rel="self" href="{{ feed_url }}"/>
  <generator>Revtrail</generator>
  {% for commit, row in entries %}
  <entry>
    <id>{{ prefixes[commit.repo_id] }}{{ commit.sha }}</id>
    <title>{{ commit.subject or "(no message)" }}</title>
    <link rel="alternate" type="text/html" href="{{ prefixes[commit.repo_id] }}{{ commit.sha }}"/>
    <author><name>{{ commit.author_name }}</name>{% if "@" in commit.author_email %}<email>{{ commit.author_email }}</email>{% endif %}</author>
    <published>{{ commit.authored.isoformat() }}</published>
    <updated>{{ commit.committed_at.isoformat() }}</updated>
    <category term="review:{{ row.review_state }}"/>
    <category term="dco:{{ row.dco }}"/>
    <category term="tests:{{ row.tests }}"/>
    <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><pre>{{ commit.message }}</pre></div></content>
  </entry>
  {% endfor %}
</feed>
