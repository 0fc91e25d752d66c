site: east
