"""What HTML, Markdown and subtitles share: running text with markup in it, changed by position."""
