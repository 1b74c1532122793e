def test_filtered_patch_set_diff_links_to_all_files_on_change_page(service, change):
    page = service.get_response("/c/demo/+/7/1..2/a.txt")
    assert '<a href="/c/demo/+/7/1..2">All ' in page.text
