"""Files of who speaks when: RTTM and UEM, subtitles, and labels for editors."""
