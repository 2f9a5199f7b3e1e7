# regal's defaults apply. "make lint" runs it over policies/.
rules: {}
