//! Text, JSON and exports of memops views.
