# Kills, stops, floods and the soak.
