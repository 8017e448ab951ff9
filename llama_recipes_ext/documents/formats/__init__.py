"""One module a format. Each turns a file into segments, and puts their translations back."""
